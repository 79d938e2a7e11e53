package judge

import (
	"fmt"
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

// AnsweredEmptyRow is the message for an engine that should have raised.
const AnsweredEmptyRow = "a row sees no key and the engine answered, though its empty-row policy is error"

// judgeEmptyRow holds a row that sees no key to the policy. An excuse allows NaN as well.
func (t *trial) judgeEmptyRow(l *ledger, start int, got []float64, excuse string) {
	if t.EmptyRows == attn.EmptyUndefined {
		return
	}
	for c, x := range got {
		f := finding{output: attn.Out, at: start + c, got: x, kind: WrongEmptyRow}
		switch {
		case t.EmptyRows == attn.EmptyError:
			f.want, f.message = math.NaN(), AnsweredEmptyRow
		case t.EmptyRows == attn.EmptyNaN && !math.IsNaN(x) && (t.sinks == nil || x != 0):
			f.want, f.message = math.NaN(), fmt.Sprintf("a row that sees no key holds %.6g, and the empty-row policy is nan", x)
		case t.EmptyRows == attn.EmptyZero && excuse != "" && !screen.Finite(x):
			l.skip(excuse)
			continue
		case t.EmptyRows == attn.EmptyZero && x != 0:
			f.message = fmt.Sprintf("a row that sees no key holds %.6g, and the empty-row policy is zero", x)
		default:
			l.count(true, 0)
			continue
		}
		l.elements++
		l.breakRule(f)
	}
}

// judgeEmptyLSE takes either infinity, as engines use both. A finite value would give the
// row weight when partial results are merged.
func (h *head) judgeEmptyLSE(l *ledger, f finding) {
	hasSink := len(h.row.Keys) > 0
	switch {
	case h.EmptyRows == attn.EmptyUndefined:
	case h.EmptyRows == attn.EmptyNaN && !screen.Finite(f.got), !hasSink && math.IsInf(f.got, 0):
		l.count(true, 0)
	case hasSink:
		f.want, f.budget = h.row.LSE()
		l.weigh(f, 1, 1)
	default:
		f.want, f.kind = math.Inf(-1), WrongEmptyRow
		f.message = fmt.Sprintf("a row that sees no key has a log-sum-exp of %.6g, and it must be infinite", f.got)
		l.elements++
		l.breakRule(f)
	}
}
