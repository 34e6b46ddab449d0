package main

func Example() {
	main()
	// Output:
	// sim:0: [2 7 12 17] ... all 65536 sums are right
	// sim:1: [2 7 12 17] ... all 65536 sums are right
}
