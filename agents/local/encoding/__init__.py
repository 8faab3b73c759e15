"""From a trial to the token ids that one model reads. Nothing here needs torch."""
