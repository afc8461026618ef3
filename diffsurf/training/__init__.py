"""Training: fitting the linear parts, the objective and the loop. Nothing in inference imports this."""
