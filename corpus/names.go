package corpus

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/attnconform/attnconform/attn"
)

// The metadata that belongs to a whole case.
const (
	formatKey     = "conform_format"
	formatVersion = "1"
	noteKey       = "note"
	sourceKey     = "source"
)

// fold drops what people vary in a name: case, spaces and punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// spellings lists the ways to write one name, its own first.
type spellings []string

func (s spellings) match(name string) bool {
	name = fold(name)
	return slices.ContainsFunc(s, func(spelling string) bool { return fold(spelling) == name })
}

func lookUp(table []spellings, name string) (string, bool) {
	for _, s := range table {
		if s.match(name) {
			return s[0], true
		}
	}
	return "", false
}

// Names such as attn_mask are absent on purpose: true means visible in some
// libraries and hidden in others.
var inputNames = []spellings{
	{"q", "query", "queries"}, {"k", "key", "keys"}, {"v", "value", "values"},
	{"mask"}, {"key_padding"}, {"bias"}, {"q_offset"}, {"kv_len"}, {"sinks"}, {"block_table"},
	{"x"}, {"w_qkv"}, {"w_out"}, {"d_out", "grad_out", "grad_output"},
}

var outputNames = []spellings{
	{attn.Out, "output", "o"}, {attn.LSE, "softmax_lse", "logsumexp"},
	{attn.DQ, "grad_q"}, {attn.DK, "grad_k"}, {attn.DV, "grad_v"}, {attn.DBias, "grad_bias"},
	{attn.DX, "grad_x"}, {attn.DWQKV, "grad_w_qkv"}, {attn.DWOut, "grad_w_out"},
}

// expectedName is where the oracle's value of an output is stored.
func expectedName(output string) string {
	if output == attn.Out {
		return "expected"
	}
	return "expected_" + output
}

// lastCall is the call that is judged. Earlier ones count from 0.
const lastCall = -1

var earlierCall = regexp.MustCompile(`^before\.(\d{1,6})\.`)

func callPrefix(call int) string {
	if call == lastCall {
		return ""
	}
	return fmt.Sprintf("before.%d.", call)
}

func splitCall(stored string) (call int, name string) {
	match := earlierCall.FindStringSubmatch(stored)
	if match == nil {
		return lastCall, stored
	}
	call, _ = strconv.Atoi(match[1]) // six digits always parse
	return call, stored[len(match[0]):]
}

type role int

const (
	input role = iota
	got
	expected
)

// tensorName says what a stored tensor is.
type tensorName struct {
	call int
	role role
	name string
}

func parseTensorName(stored string) (tensorName, error) {
	call, rest := splitCall(stored)
	if name, ok := lookUp(inputNames, rest); ok {
		return tensorName{call, input, name}, nil
	}
	if call == lastCall {
		rest, role := fold(rest), got
		if output, ok := strings.CutPrefix(rest, "expected"); ok {
			if rest, role = output, expected; rest == "" {
				rest = attn.Out
			}
		}
		if name, ok := lookUp(outputNames, rest); ok {
			return tensorName{call, role, name}, nil
		}
	}
	advice := "remove it or rename it; the usual names are q, k, v, mask, key_padding, bias and out"
	if strings.Contains(fold(rest), "mask") {
		advice = "name it mask (true is visible), key_padding (true is padding) or bias (added to the scores)"
	}
	return tensorName{}, fmt.Errorf("unknown tensor %q might change the result: %s", stored, advice)
}
