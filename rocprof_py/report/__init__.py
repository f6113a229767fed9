"""Results for people: terminal tables, plotly figures and the HTML report."""
