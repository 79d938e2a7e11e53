package python

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

// maxReadable is the most elements that a reproducer writes out as numbers.
const maxReadable = 1024

func dtypeName(dtype attn.DType) string {
	return map[attn.DType]string{
		attn.F64: "float64", attn.F32: "float32", attn.F16: "float16", attn.BF16: "bfloat16",
		attn.Bool: "bool", attn.I32: "int32",
	}[dtype]
}

func boolLiteral(b bool) string {
	if b {
		return "True"
	}
	return "False"
}

// floatLiteral is exact. Where x is not finite, it uses the name nan or inf.
func floatLiteral(x float64) string {
	text := strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, 'g', -1, 64), "+"))
	if strings.ContainsAny(text, ".en") {
		return text
	}
	return text + ".0"
}

func tupleLiteral(shape []int) string {
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ") + ",)"
}

// listLiteral writes nested lists, with a line for each row if there are several.
func listLiteral(t *attn.Tensor) string {
	var items []string
	for _, x := range t.Float64s() {
		items = append(items, elementLiteral(x, t.DType))
	}
	separator := ", "
	for _, size := range slices.Backward(t.Shape) {
		var lists []string
		for chunk := range slices.Chunk(items, max(size, 1)) {
			lists = append(lists, "["+strings.Join(chunk, separator)+"]")
		}
		if items = lists; size > 1 {
			separator = ",\n    "
		}
	}
	return strings.Join(items, "")
}

// elementLiteral uses the fewest digits that come back as x when rounded to dtype.
func elementLiteral(x float64, dtype attn.DType) string {
	switch dtype {
	case attn.Bool:
		return boolLiteral(x != 0)
	case attn.I32:
		return strconv.Itoa(int(x))
	case attn.F64:
		return floatLiteral(x)
	}
	if short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, 32), 64); float64(float32(short)) == x {
		return floatLiteral(short)
	}
	return floatLiteral(x)
}

// packedLiteral writes a call of the reproducer's unpack function.
func packedLiteral(t *attn.Tensor) string {
	if t.DType == attn.BF16 { // which numpy lacks
		t = attn.FromFloats(attn.F32, t.Float32s(), t.Shape...)
	}
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_, _ = writer.Write(t.Data) // a buffer cannot fail
	writer.Close()
	return fmt.Sprintf("unpack(%q, %q, %s)", base64.StdEncoding.EncodeToString(packed.Bytes()), dtypeName(t.DType), tupleLiteral(t.Shape))
}

// commentLines splits texts into lines that cannot end a comment or disturb a terminal.
func commentLines(texts ...string) []string {
	var lines []string
	for line := range strings.Lines(report.Harmless(strings.Join(texts, "\n"))) {
		if line = strings.TrimRight(line, "\n"); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
