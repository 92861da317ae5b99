"""What every layer is built from: samples, losses, risks, solvers, and checks on options."""
