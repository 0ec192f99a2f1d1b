"""`jbgs bench`: the speed of jbgs beside its peers."""
