# A library chart reads the values of the chart that includes it.
