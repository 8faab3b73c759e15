"""The figures. Each `plot_` function draws one, on new axes or on the caller's."""
