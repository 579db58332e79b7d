"""From sensors to an estimate of the field, tuned and judged by cross-validation. Arrays in, arrays out."""
