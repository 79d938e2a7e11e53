package report

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// String gives the shortest form that reads back as the same number.
func (n Number) String() string { return n.format(-1, 64) }

func (n Number) format(digits, bits int) string {
	return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(float64(n), 'g', digits, bits)), "+")
}

func (n Number) finite() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	if n.finite() {
		return json.Marshal(float64(n))
	}
	return json.Marshal(n.String())
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(data []byte) error {
	x, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err != nil {
		return fmt.Errorf("%s is not a number", data)
	}
	*n = Number(x)
	return nil
}

// Percent writes a fraction to two figures.
func Percent(fraction float64) string {
	if fraction >= 0.995 {
		return fmt.Sprintf("%.0f%%", 100*fraction)
	}
	return fmt.Sprintf("%.2g%%", 100*fraction)
}
