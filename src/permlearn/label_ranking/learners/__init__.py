"""The learners behind the rankers. `base` has their protocol, and `catalogue` lists them."""
