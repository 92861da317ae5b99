"""`Results.bounds`: the population's coefficients and rates under bounded selection bias."""
