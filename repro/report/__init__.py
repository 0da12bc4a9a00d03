"""Records to tables, figures, verdicts and the HTML report."""
