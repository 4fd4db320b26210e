"""Each hot path beside its fastest peer, in one run, with the results checked."""
