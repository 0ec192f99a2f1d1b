"""The benchmarks' layouts, and generated scenes."""
