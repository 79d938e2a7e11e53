package corpus

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// settings are the metadata of one call.
type settings struct {
	attn.Options
	mustReject bool
}

// option is one metadata key.
type option struct {
	names  spellings
	parse  func(s *settings, text string) error
	format func(s *settings) string // empty for an option that is unused
}

var options = []option{
	define(spellings{"scale", "softmax_scale", "sm_scale", "attn_scale", "qk_scale", "scale_factor", "scaling"},
		func(s *settings) **float64 { return &s.Scale }, parseScale, func(x *float64) string { return fmt.Sprint(*x) }),
	define(spellings{"window", "window_size", "local_window_size"},
		func(s *settings) **attn.Window { return &s.Window }, parseWindow, func(w *attn.Window) string { return fmt.Sprintf("%d,%d", w[0], w[1]) }),
	plain(spellings{"causal", "is_causal"}, func(s *settings) *bool { return &s.Causal }, parseBool),
	plain(spellings{"align", "alignment"}, func(s *settings) *attn.Align { return &s.Align }, parseAlign),
	plain(spellings{"softcap", "logit_softcap", "logits_soft_cap", "attn_logit_softcapping"}, func(s *settings) *float64 { return &s.Softcap }, parseFloat),
	plain(spellings{"dropout", "dropout_p", "dropout_rate"}, func(s *settings) *float64 { return &s.Dropout }, parseFloat),
	plain(spellings{"training"}, func(s *settings) *bool { return &s.Training }, parseBool),
	plain(spellings{"dropout_seed"}, func(s *settings) *uint32 { return &s.Seed }, parseCount[uint32]),
	plain(spellings{"return_lse"}, func(s *settings) *bool { return &s.ReturnLSE }, parseBool),
	plain(spellings{"bias_gradient"}, func(s *settings) *bool { return &s.BiasGradient }, parseBool),
	plain(spellings{"heads", "num_heads", "n_heads", "n_head"}, func(s *settings) *int { return &s.Heads }, parseCount[int]),
	plain(spellings{"kv_heads", "num_kv_heads", "n_kv_heads", "num_key_value_heads"}, func(s *settings) *int { return &s.KVHeads }, parseCount[int]),
	plain(spellings{"layout"}, func(s *settings) *attn.Layout { return &s.Layout }, parseLayout),
	plain(spellings{"strides"}, func(s *settings) *attn.Strides { return &s.Strides }, parseStrides),
	plain(spellings{"must_reject"}, func(s *settings) *bool { return &s.mustReject }, parseBool),
}

func define[T comparable](names spellings, field func(*settings) *T, parse func(string) (T, error), format func(T) string) option {
	return option{
		names: names,
		parse: func(s *settings, text string) (err error) {
			*field(s), err = parse(text)
			return err
		},
		format: func(s *settings) string {
			var unused T
			if *field(s) == unused {
				return ""
			}
			return format(*field(s))
		},
	}
}

func plain[T comparable](names spellings, field func(*settings) *T, parse func(string) (T, error)) option {
	return define(names, field, parse, func(value T) string { return fmt.Sprint(value) })
}

func findOption(key string) (option, bool) {
	for _, o := range options {
		if o.names.match(key) {
			return o, true
		}
	}
	return option{}, false
}

var numpyScalar = regexp.MustCompile(`np\.\w+\(([^()]*)\)`)

// tidy reduces what Python's str, repr and json.dumps print to the bare value,
// which is empty for None.
func tidy(text string) string {
	text = numpyScalar.ReplaceAllString(strings.ToLower(text), "$1")
	text = strings.Trim(strings.TrimSpace(text), `"'`)
	if text == "none" || text == "null" {
		return ""
	}
	return text
}

func parseBool(text string) (bool, error) {
	value, err := parseName[string](text, spellings{"true", "yes", "1"}, spellings{"false", "no", "0"})
	if err != nil || strings.ContainsAny(text, "-.") {
		return false, errors.New("true or false")
	}
	return value == "true", nil
}

func parseFloat(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errors.New("a number, such as 0.125")
	}
	return x, nil
}

func parseScale(text string) (*float64, error) {
	x, err := parseFloat(text)
	return &x, err
}

func parseCount[N int | uint32](text string) (N, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("a whole number")
	}
	return N(n), nil
}

func parseWindow(text string) (*attn.Window, error) {
	malformed := errors.New(`two whole numbers, "left,right", where -1 is unbounded`)
	sides := strings.Fields(strings.ReplaceAll(strings.Trim(text, "()[]"), ",", " "))
	if len(sides) != 2 {
		return nil, malformed
	}
	window := attn.Window{-1, -1}
	for i, side := range sides {
		if side = tidy(side); side != "" {
			var err error
			if window[i], err = strconv.Atoi(side); err != nil {
				return nil, malformed
			}
		}
	}
	return &window, nil
}

func parseAlign(text string) (attn.Align, error) {
	return parseName[attn.Align](text, spellings{"top-left", "upper-left"}, spellings{"bottom-right", "lower-right"})
}

func parseLayout(text string) (attn.Layout, error) {
	return parseName[attn.Layout](text, spellings{"bhld", "bhsd", "bhtd"}, spellings{"blhd", "bshd", "bthd"}, spellings{"bld", "bsd", "btd"})
}

func parseStrides(text string) (attn.Strides, error) {
	return parseName[attn.Strides](text, spellings{"transposed"}, spellings{"sliced"}, spellings{"stepped"})
}

func parseName[S ~string](text string, table ...spellings) (S, error) {
	if name, ok := lookUp(table, text); ok {
		return S(name), nil
	}
	var names []string
	for _, s := range table {
		names = append(names, s[0])
	}
	return "", errors.New(strings.Join(names, " or "))
}
