module everyday

go 1.23
