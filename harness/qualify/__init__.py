"""Driver qualification: probes and stages of cases, within a budget, to one verdict."""
