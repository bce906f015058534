"""Round robins that can be stopped, resumed, extended and spread over machines."""
