"""What the rules mean: functions of a pod, some nodes and the cache, which they leave as it was."""
