"""All that touches the internals of numba, LLVM, htslib or libdeflate."""
