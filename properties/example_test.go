package properties_test

import (
	"context"
	"fmt"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/properties"
)

func ExampleRun() {
	// This engine's window is one key too wide.
	capabilities := attn.Capabilities{Features: []attn.Feature{attn.Windowed}, Align: attn.TopLeft}
	engine := attn.Func(capabilities, func(p *attn.Problem) (*attn.Tensor, error) {
		if w := p.Window; w != nil && w[0] >= 0 {
			p.Window = &attn.Window{w[0] + 1, w[1]}
		}
		outputs, err := impl.Engine().Attend(context.Background(), p)
		return outputs[attn.Out], err
	})

	report, err := properties.Run(context.Background(), engine, properties.Options{Select: []string{"window"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Verdict())
	fmt.Println(report.Failures[0].Diagnosis)
	// Output:
	// fails
	// the window is one key too wide on the left
}
