package workload

import "testing"

func TestFLOPsCountOnlyVisiblePairs(t *testing.T) {
	for text, pairs := range map[string]float64{"2,4,2,3,5,8,0": 15, "2,4,2,3,5,8,1": 6, "2,4,2,5,3,8,1": 12} {
		shapes, err := Parse(text + "; ")
		if err != nil || len(shapes) != 1 {
			t.Fatalf("%s gives %v, %v", text, shapes, err)
		}
		if s, want := shapes[0], 4*2*4*8*pairs; s.String() != text || s.FLOPs() != want {
			t.Errorf("%s reads as %s, with %v FLOPs for %v", text, s, s.FLOPs(), want)
		}
	}
}

func TestBadShapesAreRefused(t *testing.T) {
	for _, text := range []string{"1,2,3", "1,3,2,4,4,8,0", "1,1,1,0,4,8,0", "1,1,1,4,4,8,2"} {
		if shapes, err := Parse(text); err == nil {
			t.Errorf("%s reads as %v", text, shapes)
		}
	}
}
