package fuzz_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/process"
	"github.com/attnconform/attnconform/properties"
)

// FuzzOracleAgainstImpl takes the tensors' very bits from the fuzzer, so it reaches
// the subnormals, overflows, infinities and NaNs that no recipe makes.
func FuzzOracleAgainstImpl(f *testing.F) {
	for dtype := range uint16(4) {
		f.Add(0x1650+dtype, uint8(0), []byte{0x10, 0x32, 0x80, 0x3f, 0x77, 0x11, 0xc0, 0xbf, 0x01, 0x3c})
		f.Add(0x0aa4+dtype, uint8(0x5f), []byte{0x00, 0x01, 0x80, 0x3e, 0x00, 0x00, 0x00, 0x40, 0xf0, 0xbb, 0x05, 0x3d})
	}
	f.Fuzz(func(t *testing.T, sizes uint16, options uint8, data []byte) {
		if len(data) == 0 {
			return
		}
		field := func(at int) int { return 1 + int(sizes>>at&3) }
		dtype, group, lq, lk, d := attn.FloatTypes()[sizes&3], field(2), field(4), field(6)*field(8), field(10)
		used := 0
		tensor := func(dtype attn.DType, shape ...int) *attn.Tensor {
			t := attn.Zeros(dtype, shape...)
			for i := range t.Data {
				if t.Data[i], used = data[used%len(data)], used+1; dtype == attn.Bool {
					t.Data[i] &= 1
				}
			}
			return t
		}
		p := &attn.Problem{Q: tensor(dtype, 1, group, lq, d), K: tensor(dtype, 1, 1, lk, d), V: tensor(dtype, 1, 1, lk, field(12))}
		p.Align = attn.BottomRight
		for bit, set := range []func(){
			func() { p.Causal = true },
			func() { p.Mask = tensor(attn.Bool, 1, 1, lq, lk) },
			func() { p.Bias = tensor(dtype, 1, group, 1, lk) },
			func() { p.Softcap = 3 },
			func() { p.Scale = new(-0.75) },
			func() { p.Sinks = tensor(dtype, group) },
			func() { p.ReturnLSE = true },
			func() { p.DOut = tensor(dtype, 1, group, lq, field(12)) },
		} {
			if options>>bit&1 == 1 {
				set()
			}
		}
		got, err := impl.Engine().Attend(t.Context(), p)
		if err != nil {
			t.Fatal(err)
		}
		r, err := properties.Verify(t.Context(), []*corpus.Case{{Name: "find", Problem: p, Got: got}}, properties.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if r.Verdict() == properties.Fails {
			t.Fatal(r.SaveFailures("conform-failures", nil), r.Failures[0].Text())
		}
	})
}

func FuzzCaseFile(f *testing.F) {
	cases, err := corpus.Builtin()
	if err != nil {
		f.Fatal(err)
	}
	for _, c := range cases {
		if data, err := corpus.Encode(c); err != nil {
			f.Fatal(err)
		} else if len(data) < 2048 {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := corpus.Decode(slices.Clone(data))
		if err != nil {
			return
		}
		if err := c.Problem.Validate(); err != nil && !c.MustReject {
			t.Fatalf("an invalid problem was read: %v", err)
		}
		once, err := corpus.Encode(c)
		if err != nil {
			t.Fatal(err)
		}
		if c, err = corpus.Decode(once); err != nil {
			t.Fatal(err)
		}
		if twice, err := corpus.Encode(c); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("the case changed on its second trip: %v", err)
		}
	})
}

func FuzzProtocol(f *testing.F) {
	f.Add([]byte(`banner @@conform {"protocol": 1, "dtype": ["f32"], "features": ["causal"], "head_sizes": [64]}`))
	f.Add([]byte(`@@conform {"error": "no\nway"} trailing`))
	f.Add([]byte(`@@conform {}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if greeting, err := process.ParseGreeting(line); err == nil && greeting.Validate() != nil {
			t.Errorf("an invalid greeting was read: %v", greeting.Validate())
		}
		if _, err := process.ParseReply(line); err != nil && (!errors.Is(err, attn.ErrBadOutput) || len(err.Error()) > 4096) {
			t.Errorf("a garbled reply must be a short ErrBadOutput, not %q", err)
		}
	})
}
