-- A loop of one length in each iteration.
-- sizes: small=1000 cpu=1000003 gpu=100000003

import "../workloads/random"

entry gen (n: i64) = (floats 1 n, floats 2 40)
entry main (xs: []f32) (cs: []f32) = map (\x -> loop a = 0 for c in cs do a * x + c) xs
