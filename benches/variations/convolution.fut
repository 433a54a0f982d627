-- A short window over a long array, with checks that depend on both indices.
-- sizes: small=1000 cpu=2000003 gpu=100000003

import "../workloads/random"

entry gen (n: i64) = (floats 1 n, floats 2 15)
entry main [n] [k] (xs: [n]f32) (w: [k]f32) = tabulate (n - k + 1) (\i -> f32.sum (tabulate k (\j -> xs[i + j] * w[j])))
