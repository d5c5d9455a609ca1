"""What every package needs from the machine: compilation, threads, size limits, safe writes."""
