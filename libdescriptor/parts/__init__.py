"""The parts that descriptors are made of. Each turns pixels into a vector of fixed length."""
