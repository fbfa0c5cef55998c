"""What people and programs read: views of a pool, from Redis or straight from an engine in memory."""
