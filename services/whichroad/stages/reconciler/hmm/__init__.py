"""Candidates, route search, the beam and Viterbi decoding: finding the cheapest explanation."""
