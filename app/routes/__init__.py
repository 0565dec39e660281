"""The HTTP routes beside Streamlit. Each hands its request to one function of core."""
