"""The Agreement page's filters, charts and drill-down."""
