-- Unsigned operations, expanded builtins, and the kinds of failure.
-- ==
-- entry: unsigned
-- input { 250u8 7u8 } output { 35u8 5u8 1u8 7u8 false 6u8 12u8 250u32 250f32 1u8 }

-- ==
-- entry: power
-- input { 3u8 200u8 } output { 161u8 }

-- ==
-- entry: floats
-- input { 2f32 3000000000f32 } output { 4f32 7f32 1073741824u32 3000000000u32 }

-- ==
-- entry: quotient
-- input { -7 2 } output { -4 -3 }
-- input { 1 0 } error: division_by_zero: .*division by zero

-- ==
-- entry: failures
-- input { 0 3i64 } error: index_out_of_bounds: .*Index \[3\] out of bounds for array of shape \[2\]
-- input { 1 -1i64 } error: size_mismatch: .*Range 0..1..<-1 is invalid
-- input { 2 3i64 } error: size_mismatch: .*cannot match shape
-- input { 3 3i64 } error: assertion_failed: .*scalars.fut:\d+.*Assertion is false: \(n < 0\)

-- ==
-- entry: shapes
-- input { 2i64 [1, 2] [3, 4] [5] } output { 9 }
-- input { 3i64 [1, 2] [3, 4] [5] } error: argument_shape: .*axis 0 of `xs` has length 2, but `n` is 3
-- input { 2i64 [1, 2] [3, 4] [5, 6] } error: axis 0 of `one` has length 2, but its type says 1

entry unsigned (x: u8) (y: u8) =
  (x / y, x % y, x >> y, u8.min x y, x < y, u8.mul_hi x y, u8.mad_hi x y 6, u32.u8 x, f32.u8 x, u8.sgn x)

entry power (x: u8) (y: u8) = x ** y

entry floats (x: f32) (big: f32) = (f32.lerp x 10 0.25, f32.mad x 3 1, f32.to_bits x, u32.f32 big)

entry quotient (x: i32) (y: i32) = (x / y, x // y)

entry failures (which: i32) (n: i64) : i64 =
  let xs = opaque [n, n]
  in match which
     case 0 -> xs[n]
     case 1 -> i64.sum (iota n)
     case 2 -> i64.sum (xs :> [n]i64)
     case _ -> assert (n < 0) n

entry shapes (n: i64) (xs: [n]i32) (ys: [n]i32) (one: [1]i32) = xs[0] + ys[0] + one[0]
