"""A study's models: training them on its labels, scoring them, and choosing the live one."""
