"""Small, awkward graphs. Each is mostly weights, and plain int8 done rightly keeps 25 dB of it."""
