"""`make stress`: whether one visitor, a crowd or a failing worker can stall, starve or mislead the others."""
