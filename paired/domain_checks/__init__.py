"""`check_domain`: tests a domain for violations of the domain protocol."""
