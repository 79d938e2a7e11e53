package attn

// Outputs are an engine's answer, by name.
type Outputs map[string]*Tensor

// The names of outputs. A gradient has the type and shape of its input.
const (
	Out   = "out"
	LSE   = "lse" // [B,Hq,Lq], in F64 for F64 input and else in F32; −Inf on an empty row
	DQ    = "dq"
	DK    = "dk"
	DV    = "dv"
	DBias = "dbias"
	DX    = "dx"
	DWQKV = "dw_qkv"
	DWOut = "dw_out"
)

// Spec describes one output that a problem calls for.
type Spec struct {
	Name  string `json:"name"`
	DType DType  `json:"dtype"`
	Shape []int  `json:"shape"`
}

// Specs lists the outputs that a valid problem calls for, [Out] first.
func (p *Problem) Specs() []Spec {
	if p.DType() == "" {
		return nil
	}
	d, dtype := p.Dims(), p.DType()
	like := func(name string, t *Tensor) Spec { return Spec{name, dtype, t.Shape} }
	if p.IsLayer() {
		if p.DOut == nil {
			return []Spec{like(Out, p.X)}
		}
		return []Spec{like(Out, p.X), like(DX, p.X), like(DWQKV, p.WQKV), like(DWOut, p.WOut)}
	}
	specs := []Spec{{Out, dtype, p.Layout.shape([]int{d.B, d.Hq, d.Lq, d.Dv})}}
	if p.ReturnLSE {
		lse := Spec{LSE, F32, []int{d.B, d.Hq, d.Lq}}
		if dtype == F64 {
			lse.DType = F64
		}
		specs = append(specs, lse)
	}
	if p.DOut != nil {
		specs = append(specs, like(DQ, p.Q), like(DK, p.K), like(DV, p.V))
	}
	if p.BiasGradient {
		specs = append(specs, like(DBias, p.Bias))
	}
	return specs
}
