"""Image to binary codes: DoG keypoints, patches, HardNet, quantisation, Hamming search."""
