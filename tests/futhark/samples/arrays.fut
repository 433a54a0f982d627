-- Array operations that become several statements.
-- ==
-- entry: joined
-- input { [[1, 2], [3, 4]] [[5], [6]] } output { [[1, 2, 5, 1, 2], [3, 4, 6, 3, 4]] }
-- input { [[1, 2], [3, 4]] [[5]] } error: invalid sizes

-- ==
-- entry: windows
-- input { [1, 2, 3, 4] } output { [[1, 2], [2, 3], [3, 4]] }
-- input { [1, 2, 3] } error: out of bounds

-- ==
-- entry: corners
-- input { [1, 2, 3, 4, 5, 6] } output { [7, 2, 8, 9, 5, 10] }

-- ==
-- entry: marked_rows
-- input { [[1, 2], [3, 4]] [1i64, 0i64] } output { [[1, 0], [0, 4]] }
-- input { [[1, 2], [3, 4]] [1i64, 2i64] } error: Index \[2\] out of bounds

-- ==
-- entry: row_histogram
-- input { [1i64, 5i64, 1i64] [[1, 2], [3, 4], [5, 6]] } output { [[0, 0], [6, 8]] }

-- ==
-- entry: pairs
-- input { [2i64, -1i64, 0i64] [1, 2, 3] } output { [3, 0, 1] [true, false, true] }

-- ==
-- entry: evens
-- input { [1, 2, 4, 7] } output { [2, 4] }
-- input { [1] } output { empty([0]i32) }

-- ==
-- entry: doubling
-- input { [1, 2] 2 } output { [1, 2, 1, 2, 1, 2, 1, 2] }

-- ==
-- entry: swapping
-- input { [1, 1] [0, 0] 3i64 } output { [4, 0] [3, 1] }

-- ==
-- entry: scan_and_product
-- input { [1, 2, 4] } output { [1, 3, 7] 8 }

-- ==
-- entry: doubled_scan
-- input { [1, 2, 4] } output { [1, 3, 7] [2, 6, 14] }

-- ==
-- entry: least_gradient
-- input { [3.0, 1.0, 2.0] } output { [0.0, 1.0, 0.0] }
-- input { empty([0]f64) } output { empty([0]f64) }

-- ==
-- entry: gather_gradient
-- input { [1.0, 2.0, 3.0] [2i64, 0i64, 2i64] } output { [1.0, 0.0, 2.0] }

entry joined [n] (a: [n][]i32) (b: [n][]i32) = map2 (\x y -> x ++ y ++ x) a b

entry windows (xs: []i32) : [][]i32 = intrinsics.flat_index_2d xs 0 3 1 2 1

entry corners (xs: *[]i32) : []i32 = intrinsics.flat_update_2d xs 0 3 2 [[7, 8], [9, 10]]

entry marked_rows [n] (rows: [n][]i32) (is: [n]i64) = map2 (\row i -> copy row with [i] = 0) rows is

entry row_histogram [n] (is: [n]i64) (rows: [n][2]i32) = hist (map2 (+)) [0, 0] 2 is rows

entry pairs [n] (is: [n]i64) (xs: [n]i32) = unzip (scatter (replicate 3 (0, false)) is (map (\x -> (x, x > 0)) xs))

entry evens (xs: []i32) = filter (\x -> x % 2 == 0) xs

entry doubling (xs: []i32) (rounds: i32) = loop xs for _i < rounds do xs ++ xs

entry swapping [n] (a: *[n]i32) (b: *[n]i32) (rounds: i64) =
  loop (a, b) for _i < rounds do
    let b[0] = a[0] + 1
    in (b, a)

entry scan_and_product (xs: []i32) = (scan (+) 0 xs, i32.product xs)

entry doubled_scan (xs: []i32) = let sums = scan (+) 0 xs in (sums, map (* 2) sums)

entry least_gradient (xs: []f64) = vjp f64.minimum xs 1

entry gather_gradient [n] (xs: []f64) (is: [n]i64) = vjp (\xs -> map (\i -> xs[i]) is) xs (replicate n 1)
