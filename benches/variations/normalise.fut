-- Two reductions and a map for each short row.
-- sizes: small=10 cpu=100000 gpu=3000000

import "../workloads/random"

entry gen (n: i64) = matrix 1 n 50

entry main [m] (a: [][m]f32) =
  map (\row ->
         let mean = f32.sum row / f32.i64 m
         let spread = f32.sqrt (f32.sum (map (\x -> (x - mean) ** 2) row))
         in map (\x -> (x - mean) / spread) row)
      a
