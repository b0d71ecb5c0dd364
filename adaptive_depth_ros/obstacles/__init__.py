"""From depth to what stands in the way of a robot, and what was seen to be free."""
