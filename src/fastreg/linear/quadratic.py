solve_quadratic = None
