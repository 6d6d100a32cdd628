"""The machines that Ray has, and where work goes on them."""
