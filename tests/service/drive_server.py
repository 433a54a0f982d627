"""Drives the server executable that is named, through the package futhark-server."""

import sys

import futhark_server  # type: ignore
import numpy as np

with futhark_server.Server(sys.argv[1]) as server:
    assert server.cmd_entry_points() == ["split"]
    assert server.cmd_inputs("split") == ["[]i32", "i64"]
    assert server.cmd_output("split") == ["(i32, []i32)"]
    server.put_value("xs", np.array([5, 6, 7], dtype=np.int32))
    server.put_value("near", np.int64(1))
    server.put_value("far", np.int64(3))
    server.cmd_call("split", "both", "xs", "near")
    server.cmd_project("doubled", "both", "1")
    print(server.get_value("both")[0], server.get_value("doubled"))
    try:
        server.cmd_call("split", "nothing", "xs", "far")
    except futhark_server.Failure as failure:
        print(failure)
    server.cmd_free("both", "doubled", "xs", "near", "far")
