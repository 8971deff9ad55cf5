"""Plotly figures as plain dicts, which cost a hundredth of `go.Figure`. They only draw what a query returned."""
