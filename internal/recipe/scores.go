package recipe

import (
	"cmp"
	"math"
)

// Scores says how to fill q and k.
type Scores struct {
	Kind  ScoreKind `json:",omitzero"`
	Level float64   `json:",omitzero"` // its meaning is given with each kind; 0 is read as 1
}

// ScoreKind is a family of queries and keys.
type ScoreKind string

// Families that fill every channel.
const (
	NormalScores ScoreKind = ""           // normal, times Level
	Lopsided     ScoreKind = "lopsided"   // normal, with q times 2^Level and k divided by it
	Flat         ScoreKind = "flat"       // q is zero, so every key scores 0
	Cancelling   ScoreKind = "cancelling" // small terms between two large ones that cancel
	Spotlight    ScoreKind = "spotlight"  // each row scores 0 on its own run of keys, and −256 elsewhere
)

// Families that steer the scores through one channel. The first two use no other,
// which makes their budget tight; the rest add noise.
const (
	Ramp    ScoreKind = "ramp"    // falls by Level a key, and starts again every 64
	Extreme ScoreKind = "extreme" // Level and twice Level, in turn
	Shifted ScoreKind = "shifted" // all near Level
	Split   ScoreKind = "split"   // near Level in even rows, and near −Level in odd ones
	Climb   ScoreKind = "climb"   // rises by Level a key
	Jump    ScoreKind = "jump"    // one late key is Level above the rest
	Sink    ScoreKind = "sink"    // the first key is Level above the rest
)

func (m *Maker) queriesAndKeys() (q, k []float64) {
	nq, nk, level := m.B*m.Hq*m.Lq*m.D, m.B*m.Hkv*m.Lk*m.D, cmp.Or(m.Scores.Level, 1)
	switch m.Scores.Kind {
	case NormalScores:
		return m.Normals(nq, level), m.Normals(nk, level)
	case Lopsided:
		if m.Space.DType.Format().Max < 1e6 {
			level = math.Copysign(7, level)
		}
		return m.Normals(nq, math.Ldexp(1, int(level))), m.Normals(nk, math.Ldexp(1, -int(level)))
	case Flat:
		return make([]float64, nq), m.Normals(nk, 1)
	case Cancelling:
		return m.cancelling(make([]float64, nq), make([]float64, nk))
	case Spotlight:
		return m.spotlight(make([]float64, nq), make([]float64, nk))
	case Ramp, Extreme:
		return m.steer(make([]float64, nq), make([]float64, nk), level)
	default:
		return m.steer(m.Normals(nq, 1), m.Normals(nk, 1), level)
	}
}

// scale is what the engine will multiply by, or 1 where that is 0.
func (m *Maker) scale() float64 {
	if m.Scale != nil {
		return cmp.Or(*m.Scale, 1)
	}
	return 1 / math.Sqrt(float64(m.D))
}

func (m *Maker) steer(q, k []float64, level float64) (_, _ []float64) {
	// Sharing the magnitude between q and k keeps both within the range of f16.
	_, exponent := math.Frexp(level / m.scale())
	size, channel := math.Ldexp(1, max(0, exponent/2)), m.Below(m.D)
	for n := range len(q) / m.D {
		gain, row := 1.0, n%m.Lq+n/m.Lq
		if m.Scores.Kind == Split && row%2 == 1 {
			gain = -1
		} else if m.Scores.Kind == Ramp {
			gain = math.Ldexp(1, -(row % 4))
		}
		q[n*m.D+channel] = gain * size
	}
	for head := range m.B * m.Hkv {
		late := m.Lk - 1 - head%2*m.Below(m.Lk/2+1)
		for j := range m.Lk {
			k[(head*m.Lk+j)*m.D+channel] = level * m.Scores.Kind.profile(j, head, late) / (m.scale() * size)
		}
	}
	return q, k
}

// profile is the score of key j, in units of Level.
func (kind ScoreKind) profile(j, head, late int) float64 {
	switch {
	case kind == Ramp:
		return -float64((j + head) % 64)
	case kind == Extreme:
		return float64(1 + (j+head)%2)
	case kind == Climb:
		return float64(j)
	case kind == Jump && j != late, kind == Sink && j != 0:
		return 0
	}
	return 1
}

func (m *Maker) cancelling(q, k []float64) (_, _ []float64) {
	for at := range q {
		q[at] = 1 / m.scale()
	}
	for key := 0; key < len(k)/m.D; key += 2 {
		row := k[key*m.D : (key+1)*m.D]
		for c := range row {
			row[c] = 1 / float64(m.D)
		}
		if m.D > 2 {
			row[0], row[m.D-1] = 256, -256
		}
	}
	return q, k
}

func (m *Maker) spotlight(q, k []float64) (_, _ []float64) {
	runs := min(m.D, (m.Lk+m.Dv-1)/m.Dv)
	for at := range q {
		if row := at / m.D; at%m.D != row%runs {
			q[at] = -16
		}
	}
	for key := range len(k) / m.D {
		k[key*m.D+key%m.Lk/m.Dv%runs] = 16 / m.scale()
	}
	return q, k
}
