"""cocotb benches. They run inside the simulator; `launch.run_bench` starts one."""
