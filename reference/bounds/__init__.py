"""How far a correct result may lie from the exact one."""
