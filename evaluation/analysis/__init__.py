"""Looking inside a strategy profile: reaches, values, regrets and beliefs."""
