"""Every rule of the product. Nothing here knows about Streamlit."""
