<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mine 1.0" tests="9" failures="4" errors="0" skipped="3">
  <testsuite name="agreement" tests="3" failures="0" errors="0" skipped="1">
    <testcase classname="agreement.f32" name="agreement/f32/a"></testcase>
    <testcase classname="agreement.bf16" name="agreement/bf16/a"></testcase>
    <testcase classname="agreement.bf16" name="agreement/bf16/b">
      <skipped message="inconclusive"></skipped>
    </testcase>
  </testsuite>
  <testsuite name="causal" tests="2" failures="2" errors="0" skipped="0">
    <testcase classname="causal.f32" name="causal/f32/a">
      <failure message="value" type="value">Lq=2 Lk=2&#xA;&#xA;FAIL causal in f32 (value, 2 cases)&#xA;  diagnosis   matches attention that ignores causal&#xA;  needs       causal, Lk ≥ 2&#xA;  case        Lq=2 Lk=2 causal&#xA;  problem     2 of 8 elements are over budget&#xA;  worst       out[0,0,0,1]: got 0.05, want 0.1, budget 1.2e-07&#xA;  q           [ 1 0.1]  at [0,0]&#xA;              [-2   0]&#xA;              [ 5   6]  at [0,1]&#xA;              [ 7   8]&#xA;  k           [ 1 0.1]  at [0,0]&#xA;              [-2   0]&#xA;              [ 5   6]  at [0,1]&#xA;              [ 7   8]&#xA;  v           [ 1 0.1]  at [0,0]&#xA;              [-2   0]&#xA;              [ 5   6]  at [0,1]&#xA;              [ 7   8]&#xA;  mask        [1 0]&#xA;  got         [ 1 0.1]  at [0,0]&#xA;              [-2   0]&#xA;              [ 5   6]  at [0,1]&#xA;              [ 7   8]&#xA;  want        f64[1 1 64 64], too large to print&#xA;  weights     batch 0, head 0, keys from 0; * differs&#xA;                     got               want&#xA;              row 0  0.750*  0.250*    1.000   ·&#xA;              row 1  1e-09   1.000     1e-09   1.000&#xA;  replay      conform replay my.py:f --corpus a.safetensors&#xA;  script      a.py&#xA;</failure>
    </testcase>
    <testcase classname="causal.bf16" name="causal/bf16/a">
      <failure message="value" type="value">Lq=2 Lk=2; explained under causal/f32/a</failure>
    </testcase>
  </testsuite>
  <testsuite name="padding" tests="1" failures="0" errors="0" skipped="1">
    <testcase classname="padding.f32" name="padding/f32/a">
      <skipped message="known"></skipped>
    </testcase>
  </testsuite>
  <testsuite name="window" tests="1" failures="0" errors="0" skipped="1">
    <testcase classname="window.f32" name="window/f32/a">
      <skipped message="unsupported"></skipped>
    </testcase>
  </testsuite>
  <testsuite name="state" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="state.f32" name="state/f32/a">
      <failure message="crash" type="crash">Lq=2 Lk=2&#xA;&#xA;FAIL state in f32 (crash, 1 case, flaky: it does not always repeat)&#xA;  problem     the engine crashed; its log ends:&#xA;              | Segmentation fault&#xA;  weights     batch 0, head 0, keys from 120; * differs&#xA;                      got                   want&#xA;              row 9   █ █ █ █ █*· · · · ·   █ █ █ █ · · · · · ·&#xA;              row 10  ▓ ▓ ▓ ▓ ▓ ▓*· · · ·   █ █ █ █ █ · · · · ·&#xA;              row 11  ▓ ▓ ▓ ▓ ▓ ▓ ▓*· · ·   ▓ ▓ ▓ ▓ ▓ ▓ · · · ·&#xA;</failure>
    </testcase>
  </testsuite>
  <testsuite name="conform" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="conform" name="padding/f32/b:nan (now passes)">
      <failure message="stale known failure" type="stale"></failure>
    </testcase>
  </testsuite>
</testsuites>
