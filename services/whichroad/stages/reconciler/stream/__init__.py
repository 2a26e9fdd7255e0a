"""When a vehicle's samples become final, and what is kept between batches."""
