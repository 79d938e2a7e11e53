package impl_test

import (
	"fmt"
	"log"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
)

func ExampleAttention() {
	a := impl.Attention[float32]{
		Dims:   attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 2, Lk: 2, D: 1, Dv: 2},
		Q:      []float32{1, 1},
		K:      []float32{2, 1},
		V:      []float32{1, 0, 0, 1},
		Causal: true,
	}
	out := make([]float32, 4)
	if err := a.Forward(out, nil); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", out)
	// Output: [1.000 0.000 0.731 0.269]
}

func ExampleSingleHead() {
	q, k, v := [][]float64{{1}}, [][]float64{{2}, {1}}, [][]float64{{10}, {20}}
	fmt.Println(impl.SingleHead(q, k, v, [][]bool{{true, false}}))
	fmt.Println(impl.SingleHead(q, k, v, [][]bool{{false, false}}))
	// Output:
	// [[10]] <nil>
	// [] row 0 of head 0 in batch 0 has no visible key
}

func ExampleCache() {
	cache, err := impl.NewCache[float32](attn.Dims{B: 1, Hq: 1, Hkv: 1, Lk: 1024, D: 1, Dv: 1})
	if err != nil {
		log.Fatal(err)
	}
	out := make([]float32, 1)
	for _, value := range []float32{2, 4, 9} {
		if err := cache.Append(0, 1, []float32{0}, []float32{value}); err != nil {
			log.Fatal(err)
		}
		step := cache.Attention([]float32{1}, 1)
		if err := step.Forward(out, nil); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.1f\n", out[0]) // equal keys give the mean so far
	}
	// Output:
	// 2.0
	// 3.0
	// 5.0
}
