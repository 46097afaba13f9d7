"""Whether a violation counts: blame, escapes and failure modes."""
