"""A recording becomes a domain: labels, views, the fit and the verdict."""
