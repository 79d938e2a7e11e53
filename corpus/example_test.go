package corpus_test

import (
	"fmt"
	"log"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
)

func Example() {
	x := attn.FromFloats(attn.BF16, []float32{1, 2, 3, 4}, 1, 1, 2, 2)
	file, err := corpus.Encode(&corpus.Case{
		Note:    "Row 0 must not see key 1.",
		Problem: &attn.Problem{Q: x, K: x, V: x, Options: attn.Options{Causal: true}},
	})
	if err != nil {
		log.Fatal(err)
	}
	c, err := corpus.Decode(file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Problem.Q, c.Problem.Causal, c.Note)
	// Output: bf16[1 1 2 2] true Row 0 must not see key 1.
}
